"""Staged video with known answers: photographs held to a camera, and edited conversations."""
