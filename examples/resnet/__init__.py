"""ResNet-18: `classify` names what an image shows, with published weights."""
