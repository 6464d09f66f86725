"""Searches exported item vectors with FAISS's flat index, for the neighbours of some of them."""

import argparse
import json
import time
from pathlib import Path

import faiss
import numpy as np
import pyarrow.parquet as pq


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", type=Path, required=True)
    parser.add_argument("--similar", type=Path, required=True, help="hotrow's, to check against")
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()
    faiss.omp_set_num_threads(args.threads)
    table, ours = pq.read_table(args.vectors), pq.read_table(args.similar)
    ids = table["item_id"].to_numpy()
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(ids), -1)
    top = ours["rank"].to_numpy().max()
    order = ids.argsort()
    queries = vectors[order[np.searchsorted(ids[order], ours["item_id"].to_numpy()[::top])]]
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    start = time.perf_counter()
    scores, _ = index.search(queries, int(top) + 1)
    seconds = time.perf_counter() - start
    # Its first neighbour is the item itself.
    np.testing.assert_allclose(scores[:, 1:].ravel(), ours["score"], atol=1e-5, equal_nan=False)
    print(json.dumps({"seconds": seconds, "version": faiss.__version__}))


if __name__ == "__main__":
    main()
