"""Semantic-assisted visual hashing (Zhu, Shen, Xie and Cheng, 2017)."""
