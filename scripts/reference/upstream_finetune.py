"""Runs upstream's generation 3 `needle finetune` with a tokenizer that is not the published one.

oracle --script upstream_finetune.py TOKENIZER ARGUMENT...
"""

import importlib
import sys
from pathlib import Path

from upstream import load_upstream

load_upstream(3).tokenizer.TOKENIZER_PREFIX = str(Path(sys.argv[1]).with_suffix(""))
sys.argv = ["needle", "finetune", *sys.argv[2:]]
importlib.import_module("needle.cli").main()
