#!/bin/sh
# What Terragrunt takes for the engine. It answers for dependencies from Terrace, and only notes how to plan.
set -eu
here=$(pwd -P)
case $1 in
  init) ;;
  output)
    unit=${here%%/.terragrunt-cache/*}
    unit=${unit#"$TERRACE_TREE"}
    cd "$(mktemp -d "$TERRACE_NOTES/read.XXXXXX")"
    printf %s "$unit" >unit
    if [ -f "$TERRACE_UNITS$unit/backend.tf.json" ]; then
      cp "$TERRACE_UNITS$unit/backend.tf.json" .
      unset TF_WORKSPACE
      "$TERRACE_ENGINE" init -input=false -no-color >/dev/null
      "$TERRACE_ENGINE" output -json >outputs
    else
      echo '{}' >outputs
    fi
    cat outputs
    ;;
  plan)
    printf %s "${here#"$TERRACE_TREE"}" >"$TERRACE_NOTES/directory"
    printf '%s\0' "$@" >"$TERRACE_NOTES/arguments"
    env -0 >"$TERRACE_NOTES/environment"
    ;;
  *) exec "$TERRACE_ENGINE" "$@" ;;
esac
