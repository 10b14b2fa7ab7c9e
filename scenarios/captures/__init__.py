"""Topic dumps and captures: read them, and turn them into a script."""

from scenarios.captures.capture import Capture, DumpFormat
from scenarios.captures.dumps import read_captures
from scenarios.captures.scripting import capture_script

__all__ = ["Capture", "DumpFormat", "capture_script", "read_captures"]
