"""How often `monitor explain` names a planted cause, and how often it invents one."""
