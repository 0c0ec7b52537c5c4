"""The data inside a report."""

import base64
import gzip
import json
import re


def parts_of(page):
    return json.loads(gzip.decompress(base64.b64decode(re.search(rb'<script id="data"[^>]*>(.*?)</script>', page)[1])))
