#!/usr/bin/env bash
# Usage: make-secrets.sh [HOST]. Makes a token, a metrics password and a self-signed certificate for
# HOST in ./secrets. Clients take secrets/tls.crt as TENSORYARD_TLS_CA.
set -euo pipefail
cd "$(dirname "$0")"
# The folder keeps other users out. The containers' own users must be able to read the files.
mkdir -m 700 secrets
cd secrets
echo "default $(openssl rand -hex 32)" >tokens
openssl rand -hex 32 >metrics-password
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825 -subj /CN=tensoryard \
  -addext "subjectAltName=DNS:${1:-localhost},IP:127.0.0.1" -keyout tls.key -out tls.crt
chmod 644 ./*
