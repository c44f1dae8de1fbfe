"""What a study is: its settings and its people."""
