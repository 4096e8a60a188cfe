#!/bin/sh
# Relays one message from a messaging gateway, and prints what to send back.
# Usage: ASKFLOW_URL=... ASKFLOW_TOKEN=... gateway.sh APP SENDER MESSAGE_ID TEXT
set -eu
conversation=$(jq -rn --arg sender "$2" '$sender | @uri')
jq -n --arg person "$2" --arg message_id "$3" --arg text "$4" '{$person, $message_id, $text}' |
  curl --silent --show-error --fail-with-body --retry 3 --json @- --oauth2-bearer "$ASKFLOW_TOKEN" \
    "$ASKFLOW_URL/v1/apps/$1/conversations/$conversation/messages" |
  jq -r 'if .error then error(.error) else .events[] end | select(.kind == "message" or .kind == "ask") | .payload | .error // empty, .text, "- " + .choices[]?.label'
