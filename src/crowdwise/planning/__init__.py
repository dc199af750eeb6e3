"""What to ask and whom: functions of the labels and a posterior."""
