from synclab.home import prefer_own_packages

# `python -m` puts the working folder first on the path, where it could hide any library.
prefer_own_packages()

from synclab.cli import main  # noqa: E402

main()
