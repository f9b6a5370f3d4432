"""GPT-2: `generate` continues a prompt with published weights, and `train` learns a text file."""
