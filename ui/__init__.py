"""What all pages share: the link that holds the state, the shell, widgets and browser code."""
