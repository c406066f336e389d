#!/bin/sh
# Installs the object stores that the tests and the benchmarks start: MinIO and Azurite.
# Where micromamba or npm is missing, that server is left out, and its tests skip.
set -eu

folder=${TFDATA_EXT_SERVERS:-${XDG_CACHE_HOME:-$HOME/.cache}/tfdata_ext/servers}

if [ -x "$folder/minio/bin/minio" ]; then
  :
elif command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$folder/minio" --override-channels \
    --channel conda-forge minio-server
else
  echo "micromamba is not installed, so the tests that need MinIO will skip." >&2
fi

if [ -x "$folder/azurite/node_modules/.bin/azurite-blob" ]; then
  :
elif command -v npm >/dev/null; then
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$folder/azurite" \
    azurite@3.35.0
else
  echo "npm is not installed, so the tests that need Azurite will skip." >&2
fi
