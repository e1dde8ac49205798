#!/bin/sh
# Makes the namespace TEMPORAL_NAMESPACE, keeping closed runs for RETENTION, and registers curfew's search attributes.
# It runs at every `up`.
set -eu

# The server opens its port before it is ready, and takes a while to notice a new namespace.
patiently() {
  tries=1
  until "$@"; do
    [ "$tries" -lt 30 ] || return 1
    tries=$((tries + 1))
    sleep 2
  done
}

namespace() {
  action=create
  if temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1; then action=update; fi
  temporal operator namespace "$action" --namespace "$TEMPORAL_NAMESPACE" --retention "$RETENTION"
}

patiently namespace
patiently temporal operator search-attribute create --namespace "$TEMPORAL_NAMESPACE" \
  --name CurfewFile --type Keyword \
  --name CurfewAgent --type Keyword \
  --name CurfewStopReason --type Keyword \
  --name CurfewAwaiting --type Bool
