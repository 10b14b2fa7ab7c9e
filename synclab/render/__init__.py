"""What a command leaves behind: text for the terminal, a JSON object, and a folder of reports."""
