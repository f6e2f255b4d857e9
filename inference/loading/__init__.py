"""From a name or a folder to a model on a device."""

import os

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
