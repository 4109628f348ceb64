"""Start, resume, load and check runs. This package chooses the concrete agents and runners."""
