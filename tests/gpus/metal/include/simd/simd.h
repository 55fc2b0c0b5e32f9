// Shaders of formats 1 and 2 include this, and use nothing of it that <metal_stdlib> lacks.
#pragma once
