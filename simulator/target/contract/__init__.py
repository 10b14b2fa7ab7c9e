"""A sync's contract: one example of each message, with `<Slots>` where the values go.

A template is parsed into a tree of nodes (`parsing`, `nodes`), whose leaves are slots, each with a spelling
(`spellings`). The same tree writes a message from the default wire format and reads one back (`template`).
The keys of `[format]` and `[dead_letters]` are shorthand for templates, so there is no second way.
`contract` holds a file's templates and says what they lack, and `fitting` cuts traffic down to that.
`slots` reads the fields that a team adds or requires, and `filling` gives its own ones their values.
"""
