#!/bin/bash
set -euo pipefail
grep -q Welcome src/page.html
