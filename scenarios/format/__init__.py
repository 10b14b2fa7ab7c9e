"""The scenario file: text, then a tree of nodes, then typed fields, then steps."""
