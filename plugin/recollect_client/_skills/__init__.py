"""The copies of the team's skills that this machine keeps in the hosts' folders."""
