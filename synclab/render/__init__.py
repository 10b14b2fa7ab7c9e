"""What a command leaves behind: text for the terminal, a JSON object, and a folder of reports.

A command builds the tree of `tree.py`. `terminal.py`, `page.py` and `junit.py` each write any such tree.
"""
