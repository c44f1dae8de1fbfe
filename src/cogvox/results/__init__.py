"""From the units of every analysis to the results of a study, as one labelled tree."""
