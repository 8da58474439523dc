"""SAVH with one more graph term: pictures whose texts are neighbours get close codes too."""

import savh_jax as savh


@savh.record
class TextGraphParams(savh.SavhParams):
    beta: float = savh.weight(1.0, "β: weight of the text graph beside the visual graph")


def learn(params, image, text):
    visual = savh.make_laplacian(savh.heat_kernel_graph(image, params.n_neighbors))
    textual = savh.make_laplacian(savh.heat_kernel_graph(text, params.n_neighbors))
    topics = savh.topic_hypergraph(text, savh.kmeans(text, params.n_bits, params.key(0)))

    graph = savh.add_laplacians(visual, textual, params.beta)
    features = savh.join_features(image, text, params.eta)
    problem = savh.Problem(features, graph, topics, params.lam, params.alpha)
    codes, info, warnings = savh.solve_savh(params, problem)
    codes = codes @ savh.random_rotation(codes, params.key(1))

    weights = savh.factor_ridge(image).solve(codes, params.xi)
    encoder = savh.mean_threshold(weights, image.mean(axis=0))
    return savh.Fitted({"image": encoder}, info, warnings=warnings)


TEXT_GRAPH = savh.Method(name="text-graph", params=TextGraphParams, learn=learn, text="required")

if __name__ == "__main__":
    data = savh.load_dataset("emoji")
    split = savh.make_split(data, n_queries=300, n_train=500)
    result = savh.sweep(data, split, {"beta": [0, 1, 10]}, method=TEXT_GRAPH, n_bits=16)
    print(result.to_frame()[["beta", "map"]])  # the graphs were built once

    savh.save(savh.fit_split(data, split, method=TEXT_GRAPH, n_bits=16), "text-graph-model")
    print(savh.score(savh.load("text-graph-model"), data, split)["map"])  # needs none of this file
