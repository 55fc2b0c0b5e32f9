# Untried: no Mac has run this formula. docs/installing.md says how to use it.
class Gemcut < Formula
  desc "Compiles language models into fast kernels, and runs them"
  license "Apache-2.0"
  head ENV.fetch("HOMEBREW_GEMCUT_REPOSITORY", "file://#{Dir.pwd}"), using: :git, branch: "main"

  %w[cli11 cmake flatbuffers ninja nlohmann-json pkgconf vulkan-headers vulkan-volk].each do |name|
    depends_on name => :build
  end
  depends_on arch: :arm64
  depends_on :macos
  %w[abseil curl libedit libmicrohttpd lld@22 llvm@22 openssl@3 pcre2 utf8proc xxhash zstd].each { |name| depends_on name }
  %w[flac jpeg-turbo libogg libpng libsoxr libvorbis mpg123 opusfile webp].each { |name| depends_on name }

  def install
    system "cmake", "-S", ".", "-B", "build", "-G", "Ninja", "--toolchain", "tools/package/toolchain.cmake",
           "-DGEMCUT_TESTS=OFF", *std_cmake_args
    system "cmake", "--build", "build"
    system "cmake", "--install", "build"
  end

  test do
    system bin/"gemcut", "devices", "--self-test"
  end
end
