"""Flower's built-in strategies, by name. Where Flower's default changes nothing or diverges, we set another."""

from fedfair.federation.stock import adapted

Bulyan = adapted("Bulyan", "Flower's Bulyan: Krum's choice, then a trimmed mean.")
FedAdagrad = adapted("FedAdagrad", "Flower's FedAdagrad: Adagrad on the server.", eta=0.01)
FedAdam = adapted("FedAdam", "Flower's FedAdam: Adam on the server.", eta=0.01)
FedAvgM = adapted("FedAvgM", "Flower's FedAvgM: momentum on the server.", server_momentum=0.5)
FedMedian = adapted("FedMedian", "Flower's FedMedian: the median of each parameter.")
FedProx = adapted("FedProx", "Flower's FedProx: training is drawn towards the shared model.", proximal_mu=0.01)
FedTrimmedAvg = adapted("FedTrimmedAvg", "Flower's FedTrimmedAvg: the mean without the extremes.")
FedYogi = adapted("FedYogi", "Flower's FedYogi: Yogi on the server.")
Krum = adapted("Krum", "Flower's Krum: the one model that lies nearest to the others.")
MultiKrum = adapted("MultiKrum", "Flower's MultiKrum: the mean of several such models.", num_nodes_to_select=3)
QFedAvg = adapted("QFedAvg", "Flower's QFedAvg: its version of qffl.", q=0.01)
