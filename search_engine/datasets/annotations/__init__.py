"""Boxes as labelling tools write them: COCO JSON, Pascal VOC XML and YOLO text."""
