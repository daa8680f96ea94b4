"""Telling latitude and longitude by their names."""

import re

NORTH = re.compile(r"\b(lat|latt?itude|northing|y ?coord\w*|coord\w* y)\b|纬度|y ?坐标")
EAST = re.compile(r"\b(lon|lng|long|longt?itude|easting|x ?coord\w*|coord\w* x)\b|经度|x ?坐标")
