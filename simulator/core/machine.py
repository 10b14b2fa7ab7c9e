"""The machine that a report's figures were taken on."""

import os
import platform

import psutil


def describe_machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB"
