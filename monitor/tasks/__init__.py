"""One file for each task. It sets `TASK` to its subclass of `monitor.tasks.base.TaskSpec`."""
