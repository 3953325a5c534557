"""The fixed bounds on what troth accepts."""

MB = 1024 * 1024
DOCUMENT_BYTES = 1 * MB
DOCUMENT_LINES = 20_000
DATA_BYTES = 32 * MB
# What one step of a loop may produce; and its requests, with the texts that they share counted each time.
STEP_BYTES = 128 * MB
STEP_REQUEST_BYTES = 4096 * MB
REPLY_BYTES = 8 * MB
WORKBOOK_BYTES = 256 * MB
WORKBOOK_ROWS = 1_048_575
FILE_BYTES = 20 * MB
FILES_BYTES = 50 * MB
MOST_FILES = 100
# The tools that a call offers, and the calls that a model makes in one turn.
MOST_TOOLS = 128
ARGUMENT_BYTES = 1 * MB
NESTING = 64
DATA_VALUES = 2_000_000
YAML_VALUES = 500_000
LOOP_MEMORY = 256 * MB
WORKER_MEMORY = 900 * MB
# Every script in the sandbox is named `<input>`, so a loop's frames are told from the prelude's by their line.
FIRST_LOOP_LINE = 1001
# Of MCP or of an editor. It has room for the largest input, and its envelope.
MESSAGE_BYTES = 40 * MB
# Their packages make a large object of each value.
MCP_SERVER_VALUES = 500_000
EDITOR_VALUES = 20_000
