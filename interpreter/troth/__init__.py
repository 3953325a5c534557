"""troth"""
