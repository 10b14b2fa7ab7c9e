"""The bus, on Kafka."""
