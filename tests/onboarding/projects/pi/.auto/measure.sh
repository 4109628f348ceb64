#!/bin/bash
set -euo pipefail
cd "$(dirname "$0")/.."
echo "METRIC lines=$(wc -l < src/page.html)"
echo "METRIC page_bytes=$(wc -c < src/page.html)" >&2
