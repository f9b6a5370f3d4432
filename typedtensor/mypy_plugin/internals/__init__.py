"""The only room that touches the state of mypy's checker and semantic analyzer."""
