"""The product as Python calls. Only this layer names concrete agents and runners."""
