"""What a training is doing, in the words that its progress shows. A run has only some of them."""

PREPARING = "Preparing images"
LOCATING = "Finding the objects"
LABELLING = "Making pseudo-labels"
CLASSIFYING = "Learning classes"
TUNING = "Tuning the encoder"
REFINING = "Learning outlines"
