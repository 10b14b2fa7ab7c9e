import gc


def main() -> None:
    # Looking for garbage among the imports, while they load and again at the exit, took a fifth of a command.
    gc.disable()
    from reference_sync import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
