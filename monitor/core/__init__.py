"""The values that pass between stages. Nothing here imports a stage."""
