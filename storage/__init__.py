"""Every file that cogvox reads or writes."""
