"""Topic dumps and captures: read them, and turn them into a script."""

from scenarios.dumps.capture import Capture, DumpFormat
from scenarios.dumps.dumps import read_captures
from scenarios.dumps.reader import Reader
from scenarios.dumps.scripting import capture_script

__all__ = ["Capture", "DumpFormat", "Reader", "capture_script", "read_captures"]
