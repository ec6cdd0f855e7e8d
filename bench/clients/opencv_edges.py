"""Blurs a frame, takes its gradient's magnitude and sharpens along the edges, with OpenCV's UMat.

usage: opencv_edges.py SIDE ROUNDS
The frame has SIDE x SIDE floats. There is no form that is fused by hand.
"""

import os
import sys
import time

import cv2
import numpy as np

os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":CPU:")
side, rounds = int(sys.argv[1]), int(sys.argv[2])
assert cv2.ocl.useOpenCL(), "OpenCV found no OpenCL device"
frame = cv2.UMat(np.random.default_rng(1).random((side, side), np.float32))


def sharpen(image: cv2.UMat) -> cv2.UMat:
    soft = cv2.GaussianBlur(image, (3, 3), 0)
    edges = cv2.magnitude(cv2.Sobel(soft, cv2.CV_32F, 1, 0), cv2.Sobel(soft, cv2.CV_32F, 0, 1))
    mask = cv2.threshold(edges, 1.0, 1.0, cv2.THRESH_TRUNC)[1]
    detail = cv2.multiply(cv2.subtract(image, soft), mask)
    return cv2.addWeighted(image, 1.0, detail, 1.5, 0.0)


for step in range(-3, rounds):
    if step == 0:
        start = time.perf_counter()
    out = sharpen(frame).get()
seconds = time.perf_counter() - start
print(f"result: {np.abs(out).mean(dtype=np.float64):.5g}\nseconds: {seconds:.6f}")
