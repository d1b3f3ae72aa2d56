"""Filling a store on threads and ranks, and checking one."""
