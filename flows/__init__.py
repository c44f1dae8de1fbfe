"""Prefect flows, which only order the stages."""
