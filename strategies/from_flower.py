"""Flower's built-in strategies, by name. Where Flower's default changes nothing or diverges, we set another."""

from fedfair.flower.wrapping import wrapped

Bulyan = wrapped("Bulyan", "Flower's Bulyan: Krum's choice, then a trimmed mean.")
FedAdagrad = wrapped("FedAdagrad", "Flower's FedAdagrad: Adagrad on the server.", eta=0.01)
FedAdam = wrapped("FedAdam", "Flower's FedAdam: Adam on the server.", eta=0.01)
FedAvgM = wrapped("FedAvgM", "Flower's FedAvgM: momentum on the server.", server_momentum=0.5)
FedMedian = wrapped("FedMedian", "Flower's FedMedian: the median of each parameter.")
FedProx = wrapped("FedProx", "Flower's FedProx: training is drawn towards the shared model.", proximal_mu=0.01)
FedTrimmedAvg = wrapped("FedTrimmedAvg", "Flower's FedTrimmedAvg: the mean without the extremes.")
FedYogi = wrapped("FedYogi", "Flower's FedYogi: Yogi on the server.")
Krum = wrapped("Krum", "Flower's Krum: the one model that lies nearest to the others.")
MultiKrum = wrapped("MultiKrum", "Flower's MultiKrum: the mean of several such models.", num_nodes_to_select=3)
QFedAvg = wrapped("QFedAvg", "Flower's QFedAvg: its version of qffl.", q=0.01)
