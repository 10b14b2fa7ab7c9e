"""What one scenario may hold. docs/scenarios.md states the same."""

FILE_BYTES = 16_000_000
DEPTH = 20
VALUES = 1_000_000  # with every alias written out
MESSAGES = 200_000  # written, generated and re-emitted
MESSAGE_BYTES = 200_000_000  # of the written ones together
RANDOM_FAULTS = 200  # of one kind, in one traffic step
ALL_RANDOM_FAULTS = 2_000
INSTANCES = 3
EXAMPLES = 200
REPEATS = 10_000  # of one `repeat`
MISTAKES = 100  # that are told of one file
