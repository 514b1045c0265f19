"""What all stored formats share: versions, upgrades and whole writes."""
