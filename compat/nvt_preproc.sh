#!/bin/sh
# Stands in for TorchRec's nvt_preproc.sh. It becomes hotrow, so signals reach it.
set -eu

if [ $# -lt 2 ]; then
  echo "error: usage: nvt_preproc.sh RAW_DIR OUTPUT_DIR [BATCH_SIZE] [options of hotrow prepare]" >&2
  exit 2
fi
input=$1
output=$2
shift 2
case ${1--} in
  -*) ;;
  *)
    echo "Note: the batch size $1 changes nothing: it only sized a copy buffer."
    shift
    ;;
esac

here=$(dirname "$(readlink -f "$0")")
case $here in
  */hotrow) beside=$here/../../bin/hotrow ;;
  *) beside=$here/../build/hotrow ;;
esac
[ -x "$beside" ] || beside=hotrow
hotrow=${HOTROW:-$beside}
if ! command -v "$hotrow" >/dev/null; then
  echo "error: cannot run $hotrow. Run \`make\`, or set HOTROW to it." >&2
  exit 1
fi

# The original hashes ids into MLPerf's tables, so its users' table sizes expect no larger ones.
tables=40000000,39060,17295,7424,20265,3,7122,1543,63,40000000,3067956,405282,10,2209,11938,155,4
tables=$tables,976,14,40000000,40000000,40000000,590152,12973,108,36
exec "$hotrow" prepare --layout nvt --input_dir "$input" --output_dir "$output" \
  --num_embeddings_per_feature "$tables" "$@"
