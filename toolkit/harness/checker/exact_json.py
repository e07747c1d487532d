"""JSON whose numbers keep every digit."""

import json
from decimal import Decimal
from functools import partial

import msgspec

encode = msgspec.json.Encoder(decimal_format="number").encode
decode = partial(json.loads, parse_float=Decimal)
