// SPIRV-Cross includes this, and uses nothing of it that <metal_stdlib> lacks.
#pragma once
