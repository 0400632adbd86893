"""What all clients of an appliance share."""

import logging

logger = logging.getLogger("cerebras")
