import json

import networkx as nx
import numpy as np
import pytest
from oracles import all_states

GRAPHS = {
    "K4": nx.complete_graph(4),
    "K33": nx.complete_bipartite_graph(3, 3),
    "prism": nx.circular_ladder_graph(3),
    "petersen": nx.petersen_graph(),
}


@pytest.fixture(params=GRAPHS)
def graph(request):
    return GRAPHS[request.param]


@pytest.fixture(scope="session")
def k4():
    return GRAPHS["K4"]


@pytest.fixture(scope="session")
def brute_maxcut():
    def maximum(graph):
        index = {vertex: i for i, vertex in enumerate(graph)}
        sides = np.pad(all_states(len(graph) - 1), [(0, 0), (0, 1)], constant_values=1).T.copy()
        cuts = np.zeros(sides.shape[1], np.int8)
        for u, v in graph.edges():
            cuts += sides[index[u]] != sides[index[v]]
        return int(cuts.max())

    return maximum


@pytest.fixture(scope="session")
def reference(data):
    """The rows of each table of known values, with each row's graph built."""
    tables = json.loads((data / "hardness.json").read_text())
    rows = {name: table["values"] for name, table in tables.items() if "how" in table}
    for row in (row for table in rows.values() for row in table):
        if edges := row.get("edges") or tables["graphs"].get(row.get("graph")):
            row["graph"] = nx.Graph(edges)
    return rows
