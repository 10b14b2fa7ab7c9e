"""The `handbook-sync` command. Exit codes: 0 done, 1 declined or rejected, 2 wrong input or set-up."""

import os
import re
import sys
import traceback
from argparse import ArgumentParser, Namespace
from typing import NoReturn

from reference_sync.commands import dead_letters, records, replay, service
from reference_sync.commands.context import Context
from reference_sync.commands.output import plain
from reference_sync.logs import log_as_json
from reference_sync.operations import Declined
from reference_sync.parts import STANDARD, Parts
from reference_sync.ports import BusDown, OperatorError, StoreDown

# A misplaced argument is quoted back, and may hold a password.
_SECRET = re.compile(r"(?<=://)\S+(?=@)|(?:(?<=password=)|(?<=secret=))[^\s']+")


def _leave(code: int, message: str) -> NoReturn:
    print(plain(_SECRET.sub("***", message)), file=sys.stderr)
    sys.exit(code)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _leave(2, f"error: {message} (see {self.prog} --help)")

    def parse_known(self, words: list[str] | None) -> Namespace:
        arguments, unknown = self.parse_known_args(words)
        if unknown:
            # The value of a misspelt flag may be a password.
            self.error(f"unknown argument {unknown[0].partition('=')[0].rpartition('@')[2]}")
        return arguments


def main(words: list[str] | None = None, parts: Parts = STANDARD) -> NoReturn:
    parser = _Parser(prog="handbook-sync", description="Keeps PIN's replica of Talent's handbooks.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (service, records, dead_letters, replay):
        module.register(commands)
    arguments = parser.parse_known(words)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    log_as_json(arguments.log_level)
    try:
        code = arguments.run(Context(arguments, parts))
        sys.stdout.flush()
        sys.exit(code)
    except BrokenPipeError:  # as under `| head`; Python's own exit would try the pipe again
        os._exit(141)
    except Declined as reason:
        _leave(1, f"declined: {reason}")
    except OperatorError as error:
        _leave(2, f"error: {error}")
    except StoreDown as error:
        _leave(2, f"error: cannot use PostgreSQL: {error}")
    except BusDown as error:
        _leave(2, f"error: cannot use Kafka at {arguments.bootstrap_servers}: {error}")
    except KeyboardInterrupt:
        _leave(130, "interrupted")
    except Exception:  # Python's own exit code, 1, would read as "declined"
        print(_SECRET.sub("***", traceback.format_exc()), end="", file=sys.stderr)
        sys.exit(2)
