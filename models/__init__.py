"""The zoo: tasks, networks, training and trace export."""
